#include "support/program.hpp"

int main(int count, char** arguments) { return hawser::test::run_with_peers(count, arguments); }
