// The executable.
#include "grposim/tools/program.hpp"

int main(int argc, char** argv) { return grposim::run_program({argv + 1, argv + argc}); }
