# From the top of the checkout: docker build -f deploy/docker/Dockerfile -t jobtracker .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /jobtracker ./cmd/jobtracker

# Tasks run in this image too: build on it to give them their tools.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /jobtracker /usr/bin/jobtracker
RUN useradd --uid 10001 --user-group jobtracker \
 && useradd --uid 10002 --user-group --create-home jobtracker-task \
 && install -d -o jobtracker -m 700 /var/lib/jobtracker-server \
 && install -d -o jobtracker-task /data
USER 10001:10001
ENTRYPOINT ["jobtracker"]
