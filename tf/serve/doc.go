// Package serve runs models inside a Go service, as TensorFlow Serving would beside it.
//
// A [Server] watches folders of numbered versions. It loads and warms each new
// one before that takes calls, and drains the old. Call a model in process
// through [Server.Model], or over TensorFlow Serving's REST API through
// [Server.Handler]. [Server.Ready], [Server.Status] and [Server.Collector] say how it is doing.
//
// Every request takes one path, on which an [Interceptor] can authenticate, log or
// trace it. A [Transport] puts another protocol on that path.
//
// A [Batcher] merges concurrent calls of one signature into larger ones, where
// that changes no answer. A Server makes its own, and one can also be used by itself.
package serve
