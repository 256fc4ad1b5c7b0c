package storage

import (
	"context"
	"errors"
)

// ErrNoBucket means that a URI's bucket does not exist.
var ErrNoBucket = errors.New("no such bucket")

func connectObjects(context.Context) (fileSystem, error) {
	return nil, unfit("this program was built without S3")
}
