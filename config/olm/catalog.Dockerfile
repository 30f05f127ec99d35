# Serves the file-based catalog that `make catalog` writes, which is the build's context.
ARG OPM_IMAGE
FROM ${OPM_IMAGE}
COPY . /configs/
LABEL operators.operatorframework.io.index.configs.v1=/configs
ENTRYPOINT ["/bin/opm"]
CMD ["serve", "/configs"]
