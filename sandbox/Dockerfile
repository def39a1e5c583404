# The image holds only what candidates may import. The worker is sent to each container as it starts.
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}

RUN python -c "import numpy" 2>/dev/null || python -m pip install --no-cache-dir "numpy==2.2.6"

USER 65534:65534
