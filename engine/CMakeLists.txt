grposim_require(Boost libboost-dev libboost-devel 1.74 CONFIG)
grposim_library(engine)
target_link_libraries(grposim_engine PRIVATE Boost::headers)
