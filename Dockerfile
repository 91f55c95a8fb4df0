FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[serve,redis,video,heic]" && rm -r /source
USER nobody
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
# The server refuses to start on this address without UNSPOOF_API_KEY.
ENTRYPOINT ["unspoof", "serve", "--host", "0.0.0.0"]
