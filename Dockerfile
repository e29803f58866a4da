FROM debian:12 AS build
COPY . /source
RUN /source/tools/package

FROM debian:12-slim
# The user has a fixed number, so that a volume stays its own from one image to the next.
RUN --mount=from=build,source=/source/build,target=/packages \
    groupadd --system --gid 567 leveret \
    && useradd --system --uid 567 --gid leveret --home-dir /var/lib/leveret --shell /usr/sbin/nologin leveret \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/leveret_*.deb \
    && rm -rf /var/lib/apt/lists/*

ENV LEVERET_BIND=0.0.0.0 LEVERET_DATA_DIR=/var/lib/leveret
USER 567:567
WORKDIR /var/lib/leveret
VOLUME /var/lib/leveret
EXPOSE 5672 15672
HEALTHCHECK CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${LEVERET_HTTP_PORT:-15672} && printf 'GET /health HTTP/1.0\\r\\n\\r\\n' >&3 && head -n 1 <&3 | grep -q ' 200 '"]
ENTRYPOINT ["leveret"]
