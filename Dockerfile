# NOT BUILT: no Docker engine has run this file yet. docs/serving.md has the commands.
FROM python:3.11-slim

# The index of another build of torch, such as the far smaller one without CUDA.
ARG TORCH_INDEX=
ENV PIP_NO_CACHE_DIR=1

# torch goes first and alone, so that no other package picks its build.
COPY requirements.txt /source/
RUN pip install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} "$(grep '^torch==' /source/requirements.txt)"

# A constraint can't name an extra, as in ray[data].
COPY . /source
RUN sed 's/\[.*\]//' /source/requirements.txt > /source/constraints.txt \
    && pip install --constraint /source/constraints.txt "/source[serve]" \
    && useradd --create-home sgtgeo

USER sgtgeo
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["sgtgeo"]
CMD ["serve", "/model", "--host", "0.0.0.0", "--port", "8000"]
