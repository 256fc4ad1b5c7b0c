# What the OpenAPI file says beyond rest.proto and routes.yaml.
openapiOptions:
  file:
    - file: rest/rest.proto
      option:
        info: {title: jobtracker, version: "1"}
        securityDefinitions:
          security:
            token:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: '"Bearer ", then the token in the URL that `jobtracker ui` prints.'
        security:
          - securityRequirement: {token: {}}
        responses:
          default:
            description: A refusal or a fault.
            schema: {jsonSchema: {ref: .jobtracker.rest.v1.Problem}}
