# wavecast._native and, when pip is building, what else goes into the wheel.
if(NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${WAVECAST_PYTHON})
endif()
find_package(Python 3.10 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  message(FATAL_ERROR "The package needs Python 3.10+ and its headers: apt-get install python3-dev")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
# The stable ABI takes effect in a wheel that Python 3.12 or later builds.
nanobind_add_module(wavecast_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
wavecast_configure(wavecast_python)
target_include_directories(wavecast_python PRIVATE .)
target_compile_definitions(wavecast_python PRIVATE WAVECAST_VERSION="${PROJECT_VERSION}")
target_link_libraries(wavecast_python PRIVATE wavecast::predict wavecast::report fmt::fmt)
set_target_properties(wavecast_python PROPERTIES
  OUTPUT_NAME _native UNITY_BUILD ${WAVECAST_FAST_BUILD} UNITY_BUILD_BATCH_SIZE 0)
# Both only pass arguments on, so optimising them would cost compile time and gain nothing.
target_compile_options(wavecast_python PRIVATE -O0)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -O0)
  endif()
endforeach()

if(NOT SKBUILD)
  return()
endif()

# The command is the executable itself, so it starts without an interpreter.
install(TARGETS wavecast_python LIBRARY DESTINATION wavecast COMPONENT wheel)
install(TARGETS wavecast_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)

# Each distribution has its own major version of fmt and simdjson, so a wheel carries those that it
# linked, and all that were fetched. They keep their names: a process with two copies of SQLite would
# lose its locks.
foreach(library fmt::fmt simdjson::simdjson)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(FILES $<TARGET_FILE:${library}> RENAME $<TARGET_SONAME_FILE_NAME:${library}>
      DESTINATION wavecast/lib COMPONENT wheel)
  endif()
endforeach()
if(WAVECAST_FETCHED)
  foreach(name IN ITEMS libsqlite3.so.0 libz.so.1 libzstd.so.1
                        libsqlite3.0.dylib libsqlite3.dylib libz.1.dylib libzstd.1.dylib)
    file(REAL_PATH ${WAVECAST_FETCHED}/lib/${name} library)
    install(FILES ${library} RENAME ${name} DESTINATION wavecast/lib COMPONENT wheel OPTIONAL)
  endforeach()
endif()

# From the command to the package: in the wheel itself, after `pip install --target`, and in the
# environment of each Python that the wheel may be installed for.
set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
set(packages ../.. ..)
foreach(minor RANGE ${Python_VERSION_MINOR} 20)
  list(APPEND packages ../lib/python3.${minor}/site-packages ../lib/python3.${minor}/dist-packages
                       ../lib64/python3.${minor}/site-packages)
endforeach()
list(TRANSFORM packages REPLACE ".+" "${origin}/\\0/wavecast/lib")
set_target_properties(wavecast_cli PROPERTIES INSTALL_RPATH "${packages}")
set_target_properties(wavecast_python PROPERTIES INSTALL_RPATH ${origin}/lib)
if(WAVECAST_FETCHED)
  set_target_properties(wavecast_cli wavecast_python PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
endif()

# What `python -m wavecast.build_torch` compiles.
install(FILES ../CMakeLists.txt ../environment.yml DESTINATION wavecast/source COMPONENT wheel)
install(DIRECTORY ../cmake ../data ../devices ../examples ../measure ../predict ../tools
  DESTINATION wavecast/source COMPONENT wheel
  PATTERN *.py EXCLUDE PATTERN *.sh EXCLUDE PATTERN __pycache__ EXCLUDE)
