type: google.api.Service
config_version: 3
http:
  rules:
    - {selector: jobtracker.rest.v1.Jobs.Submit, post: /api/v1/jobs, body: "*"}
    - {selector: jobtracker.rest.v1.Jobs.List, get: /api/v1/jobs}
    - {selector: jobtracker.rest.v1.Jobs.Status, get: "/api/v1/jobs/{id}"}
    - {selector: jobtracker.rest.v1.Jobs.History, get: "/api/v1/jobs/{id}/history"}
    - {selector: jobtracker.rest.v1.Jobs.Kill, post: "/api/v1/jobs/{id}/kill"}
