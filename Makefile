PREFIX ?= /usr/local
BUF := go run github.com/bufbuild/buf/cmd/buf@v1.75.0
COMMIT := $(shell git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null)
# The race detector needs a C compiler.
RACE := $(shell command -v "$$(go env CC)" >/dev/null && [ "$$(go env CGO_ENABLED)" = 1 ] && echo -race)

.PHONY: build test demo chaos bench generate install install-hadoop dist

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.commit=$(COMMIT)' -o bin/jobtracker ./cmd/jobtracker

# Many tests run the built binary, whose changes the test cache cannot see.
test:
	go test -count=1 $(RACE) ./...

demo: build
	go run ./test/demo

chaos: build
	go run ./test/chaos $(ARGS)

bench: build
	JOBTRACKER_BINARY=bin/jobtracker go run ./test/bench $(ARGS)
	$(if $(ARGS),,JOBTRACKER_BINARY=bin/jobtracker go run ./test/bench/failover -others 10 -etcd 7)

generate:
	cd api && $(BUF) generate && $(BUF) generate --template rest/buf.gen.yaml --path rest

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/jobtracker '$(DESTDIR)$(PREFIX)/bin/jobtracker'
	@echo 'To make it answer to hadoop and mapred too: make install-hadoop PREFIX="$(PREFIX)"'

# It never replaces another program. The empty jar is for tools that look for one, such as mrjob.
install-hadoop: install
	cd '$(DESTDIR)$(PREFIX)/bin' && for name in hadoop mapred; do [ "$$(readlink $$name)" = jobtracker ] || ln -s jobtracker $$name || exit; done
	install -d '$(DESTDIR)$(PREFIX)/share/jobtracker'
	touch '$(DESTDIR)$(PREFIX)/share/jobtracker/hadoop-streaming.jar'

dist:
	deploy/dist
