# How every wavecast target is declared.

# Language level and warnings.
function(wavecast_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Designated initialisers that leave fields at their defaults are our house style.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${WAVECAST_WERROR}>:-Werror>)
endfunction()

# The calling folder as the library wavecast::<name>. Public headers are in include/wavecast, so a
# folder sees only the headers of the folders that it links.
function(wavecast_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(wavecast_${name} STATIC ${sources})
  add_library(wavecast::${name} ALIAS wavecast_${name})
  set_target_properties(wavecast_${name} PROPERTIES EXPORT_NAME ${name})
  wavecast_configure(wavecast_${name})
  target_include_directories(wavecast_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  install(TARGETS wavecast_${name} EXPORT wavecast)
  install(DIRECTORY include/ TYPE INCLUDE)
endfunction()

# Compiles the sources directly in each of the folders as one translation unit, which pays for their
# headers and templates once. Private names must therefore be unique within such a folder.
function(wavecast_merge target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${WAVECAST_FAST_BUILD} UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARGN)
    get_filename_component(path ${folder} ABSOLUTE)
    get_filename_component(group ${path} NAME)
    file(GLOB sources ${path}/*.cpp)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Builds files into `target`, which reads them by declaring, in namespace wavecast,
#   std::span<const EmbeddedFile> <function>();
function(wavecast_embed target function)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DOUTPUT=${output} "-DFILES=${ARGN}" -P ${script}
    DEPENDS ${ARGN} ${script} COMMENT "Embedding ${function}" VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
