# CMake's package files: cmake/PACKAGE-config.cmake and cmake/PACKAGE-config-version.cmake.
cmakedir = $(libdir)/cmake/convene
cmake_DATA = cmake/convene-config.cmake cmake/convene-config-version.cmake
if HAVE_UCX
fabric_cmakedir = $(libdir)/cmake/convene-fabric
fabric_cmake_DATA = cmake/convene-fabric-config.cmake cmake/convene-fabric-config-version.cmake
endif
CLEANFILES += $(cmake_DATA) $(fabric_cmake_DATA)

cmake/convene-config.cmake cmake/convene-fabric-config.cmake: contrib/cmake/config.cmake.in Makefile
	$(AM_V_GEN)$(MKDIR_P) cmake && package=$(@F:-config.cmake=) && \
	  $(fill_in_paths) -e "s|@package[@]|$$package|g" -e "s|@target[@]|$${package#convene-}|g" \
	    -e "s|@includes_from_lib[@]|$$(realpath -ms --relative-to='$(libdir)' '$(includedir)')|" \
	    $(srcdir)/contrib/cmake/config.cmake.in >$@
cmake/convene-config-version.cmake cmake/convene-fabric-config-version.cmake: \
  contrib/cmake/version.cmake.in Makefile
	$(AM_V_GEN)$(MKDIR_P) cmake && $(fill_in_paths) $(srcdir)/contrib/cmake/version.cmake.in >$@
