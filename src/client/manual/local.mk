CLEANFILES += manual/*

# A cross build cannot run the generator, and goes without.
if NATIVE
noinst_PROGRAMS += convene-manual
convene_manual_SOURCES = src/client/manual/main.cpp
nodist_convene_manual_SOURCES = merged/client/manual.cpp
convene_manual_LDADD = $(bin_convene_LDADD)

# The pages, whose names the generator knows, are made along with the table.
manual/table: convene-manual$(EXEEXT) bin/convened$(EXEEXT)
	$(AM_V_GEN)rm -rf manual && mkdir manual && bin/convened --help >manual/convened.help && \
	  ./convene-manual manual

bash_completiondir = $(datadir)/bash-completion/completions
zsh_completiondir = $(datadir)/zsh/site-functions
fish_completiondir = $(datadir)/fish/vendor_completions.d
bash_completion_DATA = manual/convene manual/convene-mpiexec manual/convene-torchrun
zsh_completion_DATA = manual/_convene
fish_completion_DATA = manual/convene.fish manual/convene-mpiexec.fish manual/convene-torchrun.fish

insert_table = $(AM_V_GEN)sed -e '/@TABLE[@]/{r manual/table' -e 'd;}'
$(bash_completion_DATA): contrib/completions/convene.bash manual/table
	$(insert_table) $(srcdir)/contrib/completions/convene.bash >$@
manual/_convene: contrib/completions/convene.zsh manual/table
	$(insert_table) $(srcdir)/contrib/completions/convene.zsh >$@
$(fish_completion_DATA): contrib/completions/convene.fish manual/table
	$(insert_table) $(srcdir)/contrib/completions/convene.fish >$@

install-manuals: manual/table
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man1'
	$(INSTALL_DATA) manual/*.1 '$(DESTDIR)$(mandir)/man1'
uninstall-manuals: manual/table
	for page in manual/*.1; do rm -f '$(DESTDIR)$(mandir)/man1'/"$${page##*/}"; done
endif

.PHONY: install-manuals uninstall-manuals
