grposim_require(Boost libboost-dev libboost-devel 1.74 CONFIG)
grposim_require(fmt libfmt-dev fmt)
grposim_require(nlohmann_json nlohmann-json3-dev nlohmann_json)
grposim_require(Eigen3 libeigen3-dev eigen NO_MODULE)

grposim_library(replay)
target_link_libraries(
  grposim_replay
  PUBLIC grposim::scenarios
  PRIVATE Boost::headers fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:Eigen3::Eigen>)
