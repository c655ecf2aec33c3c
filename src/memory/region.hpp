#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <hawser/buffer.hpp>

#include "os/descriptor.hpp"
#include "os/mapping.hpp"

namespace hawser::memory {

/// All of the memory behind a Buffer and its slices. It is what gets registered and shared.
class Region {
 public:
  /// Something that keeps a record about regions.
  class Follower {
   public:
    /// The memory is about to go. Called on whichever thread let go of it last.
    virtual void forget(std::uint64_t region) = 0;

   protected:
    ~Follower() = default;
  };

  static Result<std::shared_ptr<Region>> allocate(std::size_t size, Pages pages, os::InChild in_child);
  Region(Bytes bytes, bool writable, std::shared_ptr<const void> owner);
  ~Region();

  /// Never reused in this process, unlike an address.
  std::uint64_t id() const { return id_; }
  Bytes bytes() const { return bytes_; }
  bool writable() const { return writable_; }
  /// Whether it was allocated, and not wrapped, by an ancestor of this process.
  bool belongs_to_ancestor() const { return inherited() && mapping_.size() > 0; }
  bool huge_pages() const { return huge_pages_; }
  bool inherited() const { return birth_.inherited(); }
  /// A sealed file whose start is this memory, or -1.
  int file() const { return file_.get(); }

  void follow(std::weak_ptr<Follower> follower);

 private:
  std::uint64_t id_;
  Bytes bytes_;
  bool writable_;
  bool huge_pages_ = false;
  os::Birth birth_;
  std::shared_ptr<const void> owner_;
  os::Descriptor file_;
  os::Mapping mapping_;
  std::optional<std::uint64_t> forks_at_first_;  // If a child would share the pages.
  std::mutex mutex_;
  std::vector<std::weak_ptr<Follower>> followers_;
};

}  // namespace hawser::memory
