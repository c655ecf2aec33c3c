#pragma once

// Everything that a test file needs. It is precompiled.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "support/buffers.hpp"
#include "support/checks.hpp"
#include "support/peer.hpp"
#include "support/socket.hpp"
#include "support/target.hpp"
#include "support/traffic.hpp"
#include "support/usage.hpp"
