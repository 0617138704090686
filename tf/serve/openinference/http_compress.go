package openinference

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"mime"
	"strconv"
	"strings"
	"sync"
)

// A compressor writes one format. It keeps its writers for reuse, since each takes about a megabyte.
type compressor struct {
	name    string
	writers sync.Pool
}

type resettableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

// Tensors gain little from a slower level. What HTTP calls deflate is zlib's format.
var (
	gzipCompressor = &compressor{name: "gzip", writers: sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return w
	}}}
	deflateCompressor = &compressor{name: "deflate", writers: sync.Pool{New: func() any {
		w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
		return w
	}}}
)

// join compresses the parts as one stream.
func (c *compressor) join(parts [][]byte) []byte {
	var compressed bytes.Buffer
	w := c.writers.Get().(resettableWriter)
	w.Reset(&compressed)
	for _, part := range parts {
		_, _ = w.Write(part) // Writing to memory cannot fail.
	}
	w.Close()
	w.Reset(nil) // The pool must not keep the reply.
	c.writers.Put(w)
	return compressed.Bytes()
}

// chooseCompressor returns the one that the Accept-Encoding headers like best, or nil for a plain reply.
func chooseCompressor(acceptEncoding []string) (best *compressor) {
	bestQuality := 0.0
	for item := range strings.SplitSeq(strings.Join(acceptEncoding, ","), ",") {
		name, attributes, _ := mime.ParseMediaType(item)
		quality := 1.0
		if given, ok := attributes["q"]; ok {
			quality, _ = strconv.ParseFloat(given, 64)
		}
		if c, known := httpEncodings[name]; known && quality > bestQuality {
			best, bestQuality = c, quality
		}
	}
	return best
}

var httpEncodings = map[string]*compressor{"gzip": gzipCompressor, "deflate": deflateCompressor, "identity": nil}
