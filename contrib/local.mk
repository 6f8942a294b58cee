# The files with which pkg-config and CMake find the libraries.
fill_in_paths = sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' \
  -e 's|@includedir[@]|$(includedir)|' -e 's|@version[@]|$(VERSION)|'

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = convene.pc
if HAVE_UCX
pkgconfig_DATA += convene-fabric.pc
endif
CLEANFILES += $(pkgconfig_DATA)

# Programs get a run path, so that they need no variable, unless the loader looks there anyway.
convene.pc convene-fabric.pc: contrib/pkgconfig/convene.pc.in \
  contrib/pkgconfig/convene-fabric.pc.in Makefile
	$(AM_V_GEN)case '$(libdir)' in /usr/lib | /usr/lib64 | /usr/lib/*-linux-*) rpath= ;; \
	  *) rpath=' -Wl,-rpath,$${libdir}' ;; esac && \
	  $(fill_in_paths) -e "s|@rpath[@]|$$rpath|" $(srcdir)/contrib/pkgconfig/$@.in >$@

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
	    -e "s|@includes_from_lib[@]|$$($(relative_path)'$(libdir)' '$(includedir)')|" \
	    $(srcdir)/contrib/cmake/config.cmake.in >$@
cmake/convene-config-version.cmake cmake/convene-fabric-config-version.cmake: \
  contrib/cmake/version.cmake.in Makefile
	$(AM_V_GEN)$(MKDIR_P) cmake && $(fill_in_paths) $(srcdir)/contrib/cmake/version.cmake.in >$@
