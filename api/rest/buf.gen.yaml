# The HTTP side of rest.proto. Its messages come from ../buf.gen.yaml.
version: v2
plugins:
  - local: [go, run, github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway@v2.34.0]
    out: .
    opt: [paths=source_relative, grpc_api_configuration=rest/routes.yaml]
  - local: [go, run, github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-openapiv2@v2.34.0]
    out: .
    opt:
      - grpc_api_configuration=rest/routes.yaml
      - openapi_configuration=rest/about.yaml
      - json_names_for_fields=false
      - disable_default_errors=true
      - simple_operation_ids=true
      - openapi_naming_strategy=simple
