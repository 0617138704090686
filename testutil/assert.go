package testutil

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"strings"
	"testing"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

// Tolerance accepts an element if |got - want| <= Abs + Rel*|want|.
type Tolerance struct{ Rel, Abs float64 }

// ToleranceOf returns the tolerance that [AssertAllClose] uses for a dtype. It is zero for
// those that are neither floating-point nor complex.
func ToleranceOf(dtype tf.DataType) Tolerance {
	bound := map[tf.DataType]float64{
		tf.Double: 1e-6, tf.Float: 1e-6, tf.Complex128: 1e-6, tf.Complex64: 1e-6,
		tf.Half: 1e-3, tf.Bfloat16: 1e-2, tf.Float8e4m3fn: 0.125, tf.Float8e5m2: 0.25,
	}[dtype]
	return Tolerance{Rel: bound, Abs: bound}
}

// AssertAllEqual asserts that got has want's shape and elements. NaN equals NaN, and -0 equals 0.
//
// Each is a tensor of any layout, or anything that [tf.NewTensor] takes. If want is a
// tensor the dtypes must match; otherwise it is converted to got's, as by [NewTensor].
func AssertAllEqual(t testing.TB, want, got any) bool {
	t.Helper()
	return holds(t, "not equal", compare(want, got, []Tolerance{{}}))
}

// AssertAllClose is [AssertAllEqual] within a tolerance: the one given, or else
// [ToleranceOf] got's dtype. A failure shows the element that is furthest outside it.
func AssertAllClose(t testing.TB, want, got any, tolerance ...Tolerance) bool {
	t.Helper()
	return holds(t, "not close", compare(want, got, tolerance))
}

// AssertErrorCode asserts that err has the code, and that its message holds each of texts.
func AssertErrorCode(t testing.TB, want tf.Code, err error, texts ...string) bool {
	t.Helper()
	return holds(t, "wrong error", compareError(want, err, texts))
}

func compareError(want tf.Code, err error, texts []string) error {
	switch got := tf.CodeOf(err); {
	case err == nil && (want != tf.OK || len(texts) > 0):
		return fmt.Errorf("want %s, got no error", want.String())
	case got != want:
		return fmt.Errorf("want %s, got %s: %w", want.String(), got.String(), err)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			return fmt.Errorf("want a message with %q, got: %w", text, err)
		}
	}
	return nil
}

func compare(wantValue, gotValue any, tolerances []Tolerance) error {
	got, err := arrayOf(gotValue)
	if err != nil {
		return fmt.Errorf("got: %w", err)
	}
	want, err := arrayOf(wantValue)
	if _, isTensor := wantValue.(*tf.Tensor); err == nil && !isTensor {
		want, err = want.as(got.DType)
	}
	if err != nil {
		return fmt.Errorf("want: %w", err)
	}
	tolerance := ToleranceOf(got.DType)
	if len(tolerances) > 0 {
		tolerance = tolerances[0]
	}
	if valid := tolerance.Rel >= 0 && tolerance.Abs >= 0; !valid || len(tolerances) > 1 {
		return fmt.Errorf("the tolerances are %+v; give at most one, with Rel and Abs of 0 or more", tolerances)
	}
	if err := compareForm(want, got); err != nil {
		return err
	}
	return compareElements(want, got, tolerance)
}

func compareForm(want, got array) error {
	switch {
	case want.DType != got.DType:
		return fmt.Errorf("want dtype %v, got %v", want.DType, got.DType)
	case want.layout != got.layout:
		return fmt.Errorf("want a %v tensor, got a %v one", want.layout, got.layout)
	case !slices.Equal(want.shape, got.shape):
		return fmt.Errorf("want shape %v, got %v", tf.MakeShape(want.shape...), tf.MakeShape(got.shape...))
	case slices.EqualFunc(want.structure, got.structure, slices.Equal):
		return nil
	case want.layout == tf.Sparse:
		return fmt.Errorf("want indices %.200s, got %.200s", fmt.Sprint(want.structure), fmt.Sprint(got.structure))
	}
	return fmt.Errorf("want row splits %.200s, got %.200s", fmt.Sprint(want.structure), fmt.Sprint(got.structure))
}

func compareElements(want, got array, tolerance Tolerance) error {
	var count, worst int
	var worstExcess, worstDistance, worstAllowed float64
	for i := range want.len() {
		distance, size := separation(want, got, i)
		allowed := tolerance.Abs
		if size > 0 {
			allowed += tolerance.Rel * size
		}
		if distance <= allowed && !math.IsInf(distance, 0) {
			continue
		}
		if count++; count == 1 || distance-allowed > worstExcess {
			worst, worstExcess, worstDistance, worstAllowed = i, distance-allowed, distance, allowed
		}
	}
	if count == 0 {
		return nil
	}
	message := fmt.Sprintf("%d of %d elements of %v%v differ; the worst is %s: want %s, got %s",
		count, want.len(), got.DType, tf.MakeShape(got.shape...), want.position(worst), want.text(worst), got.text(worst))
	if tolerance != (Tolerance{}) && !math.IsInf(worstDistance, 0) {
		message += fmt.Sprintf(", off by %.3g where %.3g is allowed (Rel %g, Abs %g)", worstDistance, worstAllowed, tolerance.Rel, tolerance.Abs)
	}
	return errors.New(message)
}

// separation returns how far apart the elements at i are, and the size of the wanted one.
// Elements that no tolerance can reconcile are infinitely far apart.
func separation(want, got array, i int) (distance, size float64) {
	if want.Class == element.String {
		if want.Strings[i] != got.Strings[i] {
			distance = math.Inf(1)
		}
		return distance, 0
	}
	w, g := want.number(i), got.number(i)
	if want.isInteger() {
		// A float64 cannot tell large integers apart.
		wantNegative, a := want.integer(i)
		gotNegative, b := got.integer(i)
		if wantNegative == gotNegative {
			return float64(max(a, b) - min(a, b)), float64(a)
		}
	}
	distance = math.Hypot(gap(real(w), real(g)), gap(imag(w), imag(g)))
	if cmplx.IsInf(w) || cmplx.IsNaN(w) {
		return distance, 0
	}
	return distance, cmplx.Abs(w)
}

func gap(a, b float64) float64 {
	switch {
	case a == b || math.IsNaN(a) && math.IsNaN(b):
		return 0
	case math.IsNaN(a - b):
		return math.Inf(1)
	}
	return math.Abs(a - b)
}
