// Package rest is the contract of the JSON API: rest.proto, with the routes and the OpenAPI file generated from it.
package rest

import _ "embed"

// OpenAPI describes the API, in OpenAPI 2.0.
//
//go:embed rest.swagger.json
var OpenAPI []byte
