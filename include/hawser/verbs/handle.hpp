#pragma once

#include <memory>

namespace hawser::verbs {

namespace detail {
struct Ownership;
}

/// What every owning type here is built on. Copies share one native object, which is destroyed once the
/// last copy and everything made from it are gone. An empty handle can only be tested, assigned and
/// destroyed.
template <class Native>
class Handle {
 public:
  /// For calls that this layer does not wrap. Never destroy it.
  Native* native() const noexcept { return owner_ ? native_ : nullptr; }
  explicit operator bool() const noexcept { return owner_ != nullptr; }

 private:
  friend struct detail::Ownership;
  Native* native_ = nullptr;
  std::shared_ptr<void> owner_;
};

}  // namespace hawser::verbs
