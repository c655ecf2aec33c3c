#pragma once

#include <memory>

namespace hawser::core {

class Session;

/// Has the service thread finish a close that has begun. A normal exit of the process waits for it.
void close_in_background(Session& session);
/// Takes over such a session from its `Connection`, and destroys it once its close has ended.
void leave_to_background(std::unique_ptr<Session> session);

}  // namespace hawser::core
