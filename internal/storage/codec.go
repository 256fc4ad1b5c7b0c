package storage

import (
	"bufio"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/jobtracker/jobtracker/api"
)

type codec struct {
	suffix string
	reader func(io.Reader) (io.ReadCloser, error)
	writer func(io.Writer) (io.WriteCloser, error)
}

const (
	compressedReadBytes = 64 << 10
	// maxZstdWindowBytes is what the zstd command accepts without being asked for more.
	maxZstdWindowBytes = 128 << 20
)

var codecs = [...]codec{
	api.Codec_PLAIN: {
		"",
		func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(r), nil },
		func(w io.Writer) (io.WriteCloser, error) { return plainWriter{w}, nil },
	},
	api.Codec_DEFLATE: {
		".deflate",
		newZlibStreams,
		func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil },
	},
	api.Codec_GZIP: {
		".gz",
		func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(buffered(r)) },
		func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	},
	api.Codec_BZIP2: {
		".bz2",
		func(r io.Reader) (io.ReadCloser, error) { return bzip2.NewReader(buffered(r), nil) },
		func(w io.Writer) (io.WriteCloser, error) { return bzip2.NewWriter(w, nil) },
	},
	api.Codec_ZSTD: {
		".zst",
		newZstdReader,
		func(w io.Writer) (io.WriteCloser, error) {
			return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		},
	},
}

// codecOf goes by a file's suffix. It refuses the formats that Hadoop decodes and we would pass on as noise.
func codecOf(uri string) (api.Codec, error) {
	suffix := strings.ToLower(path.Ext(uri))
	for id, codec := range codecs {
		if codec.suffix == suffix {
			return api.Codec(id), nil
		}
	}
	switch suffix {
	case ".snappy", ".lz4", ".lzo", ".lzo_deflate":
		return 0, fatal(0, "input %s: there is no %s codec; use gzip, deflate, bzip2 or zstd", uri, suffix[1:])
	}
	return api.Codec_PLAIN, nil
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

func buffered(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, compressedReadBytes) }

func newZstdReader(r io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(buffered(r), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// zlibStreams reads streams that were joined with cat, where the library would stop after the first.
type zlibStreams struct {
	io.ReadCloser
	source *bufio.Reader
}

func newZlibStreams(r io.Reader) (io.ReadCloser, error) {
	source := buffered(r)
	first, err := zlib.NewReader(source)
	return zlibStreams{first, source}, err
}

func (z zlibStreams) Read(p []byte) (int, error) {
	n, err := z.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		if _, err = z.source.Peek(1); err == nil {
			err = z.ReadCloser.(zlib.Resetter).Reset(z.source, nil)
		}
	}
	return n, err
}
