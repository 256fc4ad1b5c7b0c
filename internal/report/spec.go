package report

import (
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/jobconf"
)

// WriteSpec writes a job's whole spec as JSON, or else its properties in the XML that -conf reads.
func WriteSpec(w io.Writer, spec *api.JobSpec, asJSON bool) error {
	var text []byte
	var err error
	if asJSON {
		text, err = protojson.MarshalOptions{UseProtoNames: true}.Marshal(spec)
	} else {
		text, err = jobconf.XML(spec.Properties)
	}
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", text)
	}
	return err
}
