# Build from the repository's root: docker build -f docker/Dockerfile -t audioanom .
# torch's wheels bring the CUDA 13 libraries, so the small base image is enough.
FROM nvidia/cuda:13.0.2-base-ubuntu24.04

# The compiler and headers are for torch.compile. Ubuntu removes superseded package versions.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ python3.12-dev python3.12-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3.12 -m venv /opt/venv \
    && install -d -o 1000 -g 1000 /work
ENV PATH=/opt/venv/bin:$PATH

COPY docker/requirements.txt /opt/audioanom/
RUN pip install --no-cache-dir -r /opt/audioanom/requirements.txt
COPY pyproject.toml README.md /opt/audioanom/
COPY audioanom /opt/audioanom/audioanom
COPY configs /opt/audioanom/configs
RUN pip install --no-cache-dir --no-deps /opt/audioanom && pip check
COPY docker/entrypoint.sh /opt/audioanom/

ENV AUDIOANOM_WORKDIR=/work PYTHONUNBUFFERED=1
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["/bin/sh", "/opt/audioanom/entrypoint.sh"]
CMD ["fit", "--config", "wavenet_beach"]
