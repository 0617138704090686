package rest

import (
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
	"github.com/tflow-go/tflow/tf/serve/internal/lifecycle"
)

// A Target is what the method and the URL of a request ask for.
type Target struct {
	Model    string
	Selector lifecycle.Selector
	// Action is the value of a serve.RequestKind.
	Action string
}

const (
	predict     = "predict"
	classify    = "classify"
	regress     = "regress"
	getMetadata = "metadata"
	getStatus   = "status"
)

// pathPattern captures the model, the version, the label and the ending.
var pathPattern = regexp.MustCompile(`^(?i)/v1/models/([^/:]+)(?:/versions/([0-9]+)|/labels/([^/:]+))?(/metadata|:predict|:classify|:regress)?$`)

func route(r *http.Request) (Target, error) {
	path := r.URL.EscapedPath()
	parts := pathPattern.FindStringSubmatch(path)
	if parts == nil {
		return Target{}, noSuchRoute(r.Method, path)
	}
	model, version, label, ending := parts[1], parts[2], parts[3], parts[4]
	target, method := Target{Action: getStatus}, http.MethodGet
	if ending != "" {
		target.Action = strings.ToLower(ending[1:])
	}
	if strings.HasPrefix(ending, ":") {
		method = http.MethodPost
	}
	if r.Method != method {
		return Target{}, noSuchRoute(r.Method, path)
	}
	// EscapedPath is always validly escaped.
	target.Model, _ = url.PathUnescape(model)
	switch {
	case label != "":
		label, _ = url.PathUnescape(label)
		target.Selector = lifecycle.Selector{By: lifecycle.ByLabel, Label: label}
	case version != "":
		number, err := strconv.ParseInt(version, 10, 64)
		if err != nil {
			return Target{}, errs.Invalidf("the version %.100s does not fit int64", version)
		}
		target.Selector = lifecycle.Selector{By: lifecycle.ByVersion, Version: number}
	}
	return target, nil
}

func noSuchRoute(method, path string) error {
	code := status.InvalidArgument
	if !strings.HasPrefix(strings.ToLower(path), "/v1/") {
		code = status.NotFound
	}
	return status.Errorf(code, "there is no %.20s %.200s; GET /v1/models/NAME[/versions/N or /labels/L][/metadata], "+
		"or POST there with :predict, :classify or :regress", method, path)
}
