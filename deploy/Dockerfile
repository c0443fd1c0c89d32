# From the project's root: docker build -f deploy/Dockerfile -t monitord .
FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/monitord UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --no-install-project
COPY . .
RUN uv sync --frozen --no-default-groups --no-editable

FROM python:3.12-slim
RUN useradd --uid 10001 --no-create-home monitord \
    && install -d -o monitord /var/lib/monitord /var/cache/monitord
COPY --from=build /opt/monitord /opt/monitord
# Kernels are compiled for the processor that runs them, so they cannot be built into the image.
ENV PATH=/opt/monitord/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/monitord \
    MONITORD_STATE_DIR=/var/lib/monitord \
    MONITORD_LISTEN=0.0.0.0:9464
USER 10001
VOLUME ["/var/lib/monitord", "/var/cache/monitord"]
EXPOSE 9464
HEALTHCHECK --start-period=3m CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/-/healthy')"]
ENTRYPOINT ["monitord"]
CMD ["run"]
