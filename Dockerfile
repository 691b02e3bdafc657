# Untested: this image has never been built or run. Its use is in docs/install.md.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path bridge --root /out

FROM debian:bookworm-slim
# The roots verify the TLS of PostgreSQL and of Waffo's API.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin waffo-bridge \
    && install --directory --owner waffo-bridge --group waffo-bridge --mode 0700 /data
COPY --from=build /out/bin/waffo-bridge /usr/local/bin/

USER 10001:10001
WORKDIR /data
VOLUME /data
# Loopback cannot be reached from outside a container. On these addresses the bridge demands tokens.
ENV WAFFO_BRIDGE_WEBHOOK_ADDR=0.0.0.0:8080 \
    WAFFO_BRIDGE_ADMIN_ADDR=0.0.0.0:8081 \
    WAFFO_BRIDGE_GRPC_ADDR=0.0.0.0:50051
EXPOSE 8080 8081 50051
ENTRYPOINT ["waffo-bridge"]
CMD ["serve", "--config", "waffo-bridge.toml"]
