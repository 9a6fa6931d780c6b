# From the top of the checkout: docker build -f deploy/docker/Dockerfile -t streamdet:0.1.0 .
FROM python:3.11.13-slim-bookworm AS base
# Cached machine code is tied to a processor model, and the host that builds the image need not be the one that runs it.
ENV PATH=/opt/streamdet/bin:$PATH NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/tmp/numba

FROM base AS build
COPY pyproject.toml constraints.txt README.md /source/
COPY streamdet /source/streamdet
RUN python -m venv /opt/streamdet && pip install --no-cache-dir --constraint /source/constraints.txt /source
COPY deploy/docker/fill_cache.py /source/
RUN NUMBA_CACHE_DIR=/opt/streamdet/numba python -I /source/fill_cache.py && chmod -R a+rX /opt/streamdet/numba

FROM base
COPY --from=build /opt/streamdet /opt/streamdet
COPY deploy/docker/entrypoint.sh /opt/streamdet/entrypoint.sh
RUN useradd --uid 10001 --no-create-home streamdet
WORKDIR /etc/streamdet
USER 10001
ENV STREAMDET_HTTP__LISTEN=0.0.0.0:9464
EXPOSE 9464
HEALTHCHECK --interval=15s --start-period=1m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["sh", "/opt/streamdet/entrypoint.sh"]
CMD ["streamdet", "run"]
