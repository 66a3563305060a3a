# From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg VERSION=$(git describe --tags --always) -t slipway .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
ARG TARGETOS TARGETARCH VERSION
# The image's Go may be a patch older than go.mod asks for.
ENV GOTOOLCHAIN=auto CGO_ENABLED=0
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/ \
      -ldflags "-s -w -X github.com/slipway/slipway/internal/cli/version.release=$VERSION" \
      ./cmd/server ./cmd/slipway ./cmd/gkesim

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/ /usr/local/bin/
# A number, which Kubernetes can check against runAsNonRoot.
USER 65532:65532
ENV SLIPWAY_HTTP_ADDR=:8080 SLIPWAY_GRPC_ADDR=:9090
EXPOSE 8080 9090
ENTRYPOINT ["server"]
CMD ["serve"]
