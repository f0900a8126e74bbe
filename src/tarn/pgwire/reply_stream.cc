#include "tarn/pgwire/reply_stream.h"

namespace tarn {
namespace {

constexpr size_t kMostSpooledBytes = size_t{1} << 30;

}  // namespace

std::optional<std::string> ReplyStream::NextFromWorker() {
  auto frame = result_ ? result_->NextRows(is_cancelled_) : std::nullopt;
  if (!frame && result_) outcome_ = std::exchange(result_, nullptr)->Finish(is_cancelled_);
  return frame;
}

std::string_view& ReplyStream::Unread() {
  if (!unread_.empty()) return unread_;
  if (!spooled_sizes_.empty()) {
    frame_.resize(spooled_sizes_.front());
    spooled_sizes_.pop_front();
    spool_->ReadAt(std::exchange(spool_offset_, spool_offset_ + frame_.size()), frame_);
  } else if (spooled_failure_) {
    std::rethrow_exception(spooled_failure_);
  } else {
    frame_ = NextFromWorker().value_or("");
  }
  return unread_ = frame_;
}

void ReplyStream::Spool() {
  if (!result_) return;
  try {
    spool_ = std::make_unique<ScratchFile>();
    while (const auto frame = NextFromWorker()) {
      spool_->Append(*frame);
      spooled_sizes_.push_back(frame->size());
      if (spool_->size() > kMostSpooledBytes)
        throw Error(
            ErrorKind::kUnsupported,
            "another statement ran while over {} MiB of this portal were unread; read it all first, or use DECLARE",
            kMostSpooledBytes >> 20);
    }
  } catch (const Error&) {
    spooled_failure_ = std::current_exception();
    result_.reset();
  }
}

}  // namespace tarn
