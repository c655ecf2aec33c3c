#pragma once

namespace hawser::test {

/// The `main` of a test program that has peer processes, with a watchdog that ends a hung test.
int run_with_peers(int count, char** arguments);

}  // namespace hawser::test
