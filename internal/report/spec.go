package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/jobtracker/jobtracker/api"
)

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

type configuration struct {
	Properties []property `xml:"property"`
}

// WriteSpec writes a job's whole spec as JSON, or else its properties in the XML that -conf reads.
func WriteSpec(w io.Writer, spec *api.JobSpec, asJSON bool) error {
	var text []byte
	var err error
	if asJSON {
		text, err = protojson.MarshalOptions{UseProtoNames: true}.Marshal(spec)
	} else {
		var file configuration
		for _, name := range slices.Sorted(maps.Keys(spec.Properties)) {
			file.Properties = append(file.Properties, property{name, spec.Properties[name]})
		}
		text, err = xml.MarshalIndent(file, "", "  ")
	}
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", text)
	}
	return err
}
