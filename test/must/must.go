// Package must stops a test at an error that it does not expect.
package must

// T is a *testing.T, a *testing.B or a *rapid.T.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK ends the test if there is an error.
func OK(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Get returns a call's value, or panics with its error.
func Get[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}
