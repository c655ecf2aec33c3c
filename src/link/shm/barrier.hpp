#pragma once

// A writer must not miss that its reader has gone to sleep, which takes a store-load fence on both sides.
// The kernel can run the writer's fence on the reader's request, which takes it off the path of each send.

namespace hawser::link::shm {

/// Begins to enrol this process, in the background, as that takes milliseconds.
void enrol_for_barriers();
/// Whether `fence_other_processes` works here, and reaches this process when others call it.
bool enrolled_for_barriers();
void fence_other_processes();
/// Runs a fence on every other thread of this process.
void fence_other_threads();

}  // namespace hawser::link::shm
