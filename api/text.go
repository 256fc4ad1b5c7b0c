package api

import "strings"

// Text makes s fit a string field: protobuf refuses to encode invalid UTF-8, and programs and file names hold any bytes.
func Text(s string, maxBytes int) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) > maxBytes {
		s = strings.ToValidUTF8(s[:maxBytes], "")
	}
	return s
}
