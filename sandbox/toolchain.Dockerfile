# One language's image. codegen_rerank/execution/images.py has each language's arguments.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
USER 0:0

# A base that has Python and the toolchain already is left as it is.
ARG PROGRAM PACKAGES SETUP
RUN (command -v python3 && command -v "$PROGRAM") >/dev/null || ( \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3 $PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && sh -c "$SETUP" )

COPY bootstrap.py start.json /opt/
RUN python3 -B /opt/bootstrap.py </opt/start.json

USER 65534:65534
