# From the project's root: docker build --file deploy/Dockerfile --tag recsvc .

FROM python:3.11-bookworm AS build
ARG EXTRAS=cluster,text
WORKDIR /source
COPY . .
RUN python -m venv /opt/recsvc
RUN /opt/recsvc/bin/pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"
RUN /opt/recsvc/bin/recsvc --version | grep "compiled with mypyc"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --home-dir /tmp recsvc && install --directory --owner recsvc --mode 700 /data
COPY --from=build /opt/recsvc /opt/recsvc
# Only /data and /tmp are written to, so the root can be read-only.
ENV PATH=/opt/recsvc/bin:/usr/local/bin:/usr/bin:/bin
ENV HOME=/tmp
ENV NUMBA_CACHE_DIR=/tmp/numba
ENV HF_HOME=/data/models
USER 10001
WORKDIR /tmp
EXPOSE 50051
ENTRYPOINT ["recsvc"]
CMD ["serve", "--store=/data/store", "--listen=0.0.0.0:50051"]
