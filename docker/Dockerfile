# From the repository's root: docker build --file docker/Dockerfile --tag devtempo .
FROM python:3.14-slim-trixie AS build

# PyTorch's build: cpu, or for a GPU one such as cu132.
ARG TORCH=cpu

RUN pip install --no-cache-dir uv && uv venv /opt/devtempo
ENV VIRTUAL_ENV=/opt/devtempo UV_TORCH_BACKEND=${TORCH} UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY constraints.txt pyproject.toml ./
# The pinned CUDA libraries are those of PyPI's build, which need not be this one.
RUN sed -i -E '/^(nvidia|cuda|triton)/d' constraints.txt \
    && uv pip install --constraint constraints.txt --requirements pyproject.toml \
        --extra cluster --extra czi --extra lif --extra nd2
COPY . .
RUN uv pip install --no-deps . && /opt/devtempo/bin/devtempo fetch /opt/backbones

FROM python:3.14-slim-trixie

RUN useradd --create-home --uid 1000 devtempo && install --directory --owner devtempo /data/home
COPY --from=build /opt /opt
ENV PATH=/opt/devtempo/bin:$PATH DEVTEMPO_HOME=/data/home DEVTEMPO_BACKBONE_DIR=/opt/backbones
USER devtempo
WORKDIR /home/devtempo
ENTRYPOINT ["devtempo"]
CMD ["--help"]
