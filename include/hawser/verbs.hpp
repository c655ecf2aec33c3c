#pragma once

// The level below connections: owning types over libibverbs and librdmacm. See docs/verbs.md.

#include <hawser/verbs/completion.hpp>
#include <hawser/verbs/connection_manager.hpp>
#include <hawser/verbs/device.hpp>
#include <hawser/verbs/domain.hpp>
#include <hawser/verbs/memory.hpp>
#include <hawser/verbs/port.hpp>
#include <hawser/verbs/queue_pair.hpp>
#include <hawser/verbs/request.hpp>
#include <hawser/verbs/route.hpp>
