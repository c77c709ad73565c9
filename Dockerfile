FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/pollen ./cmd/pollen && mkdir /out/data

# No shell, but the certificate authorities that web nodes need.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/pollen /usr/local/bin/pollen
COPY --from=build --chown=65532:65532 /out/data /data
ENV POLLEN_ADDR=0.0.0.0:8080 POLLEN_DATA=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/pollen"]
CMD ["serve"]
