FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p vicky-bot

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
        fonts-dejavu-core fonts-noto-color-emoji fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home vicky \
    && install -d -o vicky -m 700 /home/vicky/config
COPY --from=build /source/target/release/vicky /usr/local/bin/
USER 10001
WORKDIR /home/vicky
VOLUME /home/vicky/config
ENTRYPOINT ["vicky"]
CMD ["run"]
