package kernel

// Classes are one integer for each row, in one of the slices.
type Classes struct {
	Bytes  []uint8
	Narrow []int32
	Wide   []int64
}

// At returns the class of a row.
func (c *Classes) At(row int) int64 {
	switch {
	case c.Wide != nil:
		return c.Wide[row]
	case c.Narrow != nil:
		return int64(c.Narrow[row])
	default:
		return int64(c.Bytes[row])
	}
}

// Largest returns the largest class, and 0 if none is larger.
func (c *Classes) Largest() int64 { return max(largest(c.Bytes), largest(c.Narrow), largest(c.Wide)) }

func largest[I uint8 | int32 | int64](all []I) int64 {
	var top I
	for _, v := range all {
		top = max(top, v)
	}
	return int64(top)
}

// What a lane has in place of a class.
const (
	padding = -1
	noRow   = -2
)

// readClasses returns the class of each lane.
func (t *tile[T]) readClasses() []int {
	c, classes := &t.args.Classes, t.scratch.classes[:t.count]
	if t.arrangement == transposedAcross && t.Inner > 1 { // there are lanes between the series
		classes = t.scratch.classes[:t.lanes]
		for lane := range classes {
			classes[lane] = noRow
		}
	}
	t.eachSeries(func(s series) {
		into := classes[s.lane:][:s.count]
		switch {
		case c.Wide != nil:
			readSeries(into, c.Wide[s.row:], s.apart)
		case c.Narrow != nil:
			readSeries(into, c.Narrow[s.row:], s.apart)
		default:
			readSeries(into, c.Bytes[s.row:], s.apart)
		}
	})
	return classes
}

func readSeries[I uint8 | int32 | int64](into []int, from []I, apart int) {
	for i := range into {
		into[i] = int(max(int64(from[i*apart]), padding))
	}
}

func (t *tile[T]) clearPadding(buffer []T, classes []int) {
	for lane, class := range classes {
		if class == padding {
			t.line(buffer, lane).clear()
		}
	}
}
