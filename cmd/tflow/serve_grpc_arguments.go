package main

import (
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// channelArguments are the settings of gRPC's C++ library that its Go library has too.
type channelArguments struct {
	keepalive keepalive.ServerParameters
	pings     keepalive.EnforcementPolicy
	limits    []grpc.ServerOption
}

var channelArgumentSetters = map[string]func(*channelArguments, int){
	"grpc.max_connection_age_ms":                   func(a *channelArguments, n int) { a.keepalive.MaxConnectionAge = milliseconds(n) },
	"grpc.max_connection_age_grace_ms":             func(a *channelArguments, n int) { a.keepalive.MaxConnectionAgeGrace = milliseconds(n) },
	"grpc.max_connection_idle_ms":                  func(a *channelArguments, n int) { a.keepalive.MaxConnectionIdle = milliseconds(n) },
	"grpc.keepalive_time_ms":                       func(a *channelArguments, n int) { a.keepalive.Time = milliseconds(n) },
	"grpc.keepalive_timeout_ms":                    func(a *channelArguments, n int) { a.keepalive.Timeout = milliseconds(n) },
	"grpc.keepalive_permit_without_calls":          func(a *channelArguments, n int) { a.pings.PermitWithoutStream = n != 0 },
	"grpc.http2.min_ping_interval_without_data_ms": func(a *channelArguments, n int) { a.pings.MinTime = milliseconds(n) },
	"grpc.max_receive_message_length":              func(a *channelArguments, n int) { a.limits = append(a.limits, grpc.MaxRecvMsgSize(n)) },
	"grpc.max_send_message_length":                 func(a *channelArguments, n int) { a.limits = append(a.limits, grpc.MaxSendMsgSize(n)) },
	"grpc.max_concurrent_streams":                  func(a *channelArguments, n int) { a.limits = append(a.limits, grpc.MaxConcurrentStreams(uint32(n))) },
	"grpc.max_metadata_size":                       func(a *channelArguments, n int) { a.limits = append(a.limits, grpc.MaxHeaderListSize(uint32(n))) },
}

// milliseconds never returns zero, which Go's gRPC would take for its default.
func milliseconds(n int) time.Duration { return max(time.Duration(n)*time.Millisecond, 1) }

func parseChannelArguments(text string, log *slog.Logger) (arguments channelArguments, err error) {
	for argument := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, value, hasValue := strings.Cut(strings.TrimSpace(argument), "=")
		if !hasValue {
			return arguments, usageErrorf("--grpc_channel_arguments: %q is not KEY=VALUE", argument)
		}
		set := channelArgumentSetters[key]
		if set == nil {
			log.Warn("an entry of --grpc_channel_arguments has no effect, since it is not one that tflow can pass to gRPC", "key", key)
			continue
		}
		number, err := strconv.ParseInt(value, 10, 32)
		if err != nil || number < -1 {
			return arguments, usageErrorf("--grpc_channel_arguments: %s is %q, not a number from 0 to %d, or -1 for no limit", key, value, math.MaxInt32)
		}
		if number == -1 {
			number = math.MaxInt32
		}
		set(&arguments, int(number))
	}
	return arguments, nil
}

func (a channelArguments) serverOptions() []grpc.ServerOption {
	return append([]grpc.ServerOption{grpc.KeepaliveParams(a.keepalive), grpc.KeepaliveEnforcementPolicy(a.pings)}, a.limits...)
}
