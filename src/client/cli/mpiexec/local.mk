libcli_a_SOURCES += \
  src/client/cli/mpiexec/mapping.cpp \
  src/client/cli/mpiexec/mpiexec.cpp \
  src/client/cli/mpiexec/words.cpp

# A hard link, because the name must survive tools that resolve symbolic ones.
install-exec-hook:
	cd '$(DESTDIR)$(bindir)' && rm -f convene-mpiexec && \
	  { ln convene convene-mpiexec || cp -p convene convene-mpiexec; }
uninstall-hook:
	rm -f '$(DESTDIR)$(bindir)/convene-mpiexec'
