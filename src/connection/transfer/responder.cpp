#include "connection/transfer/responder.hpp"

#include "link/atomics.hpp"

namespace hawser::core {

void Responder::handle(const Notice& request) {
  if (request.kind == Kind::get) {
    const Exposure* exposure = admit(request, Access::read, request.size);
    if (exposure == nullptr) return;
    context_.outbox.queue({{.kind = Kind::data, .size = request.size},
                           exposure->range.after(request.offset).first(request.size),
                           exposure,
                           true});
  } else if (request.kind == Kind::put) {
    if (admit(request, Access::write, request.size) == nullptr) return;
    put_ = request;
    advance(0);
  } else if (const Exposure* exposure = admit(request, Access::atomic, 8)) {
    if (request.offset % 8 != 0) return context_.violation("an atomic operation that is not aligned");
    const auto verb = request.kind == Kind::fetch_add ? link::Verb::fetch_add : link::Verb::compare_swap;
    answer(link::apply_atomic(verb, exposure->range.data() + request.offset, request.first, request.second));
  }
}

const Exposure* Responder::admit(const Notice& request, Access needed, std::uint64_t size) {
  const Exposure* exposure = grants_.find(request.id);
  if (context_.outbox.replies() >= max_requests) {
    context_.violation("too many requests at once");
  } else if (exposure == nullptr) {
    context_.fault(revoked_by_us());
  } else if (!allows(exposure->access, needed) || request.offset > exposure->range.size() ||
             size > exposure->range.size() - request.offset) {
    context_.violation("a request beyond the range or the rights of its handle");
  } else {
    return exposure;
  }
  return nullptr;
}

Bytes Responder::destination() const {
  const Exposure* exposure = grants_.find(put_.id);
  return exposure == nullptr ? Bytes() : exposure->range.after(put_.offset).first(put_.size);
}

void Responder::advance(std::size_t size) {
  put_.offset += size;
  put_.size -= size;
  if (put_.size == 0) answer(0);
}

void Responder::answer(std::uint64_t value) {
  context_.outbox.queue({.notice = {.kind = Kind::answer, .first = value}, .is_reply = true});
}

}  // namespace hawser::core
