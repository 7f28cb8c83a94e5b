# From the top of the checkout:
#   docker build -f deploy/Dockerfile -t iact-assets .
#   docker build -f deploy/Dockerfile -t iact-assets --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM python:3.14-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /usr/src/iact-assets
COPY requirements.lock .

FROM base AS cpu
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu "$(grep '^torch==' requirements.lock)+cpu"

# The usual build of PyTorch brings its own CUDA libraries; the host provides only the driver.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM ${DEVICE}
COPY pyproject.toml setup.py README.md ./
COPY iact_assets iact_assets
RUN pip install --constraint requirements.lock ".[postgres,cluster]"

# Open to any user, since the containers run as whoever owns the analysis folder.
RUN install -d -m 1777 /var/lib/iact /run/iact
ENV HOME=/var/lib/iact USER=iact NUMBA_CACHE_DIR=/var/lib/iact/numba
WORKDIR /var/lib/iact
USER 1000:1000
CMD ["iact", "--help"]
