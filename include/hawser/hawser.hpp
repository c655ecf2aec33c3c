#pragma once

// Everything but the low-level layer, which is <hawser/verbs.hpp>.

#include <hawser/buffer.hpp>
#include <hawser/connect.hpp>
#include <hawser/connection.hpp>
#include <hawser/interrupter.hpp>
#include <hawser/listener.hpp>
#include <hawser/log.hpp>
#include <hawser/poller.hpp>
#include <hawser/remote.hpp>
#include <hawser/text.hpp>
#include <hawser/version.hpp>
#include <hawser/waiter.hpp>
