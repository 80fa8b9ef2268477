package kernel

// Classes holds the target class of each row. Only the slice with the caller's integer type is set.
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

// These stand in for a lane's class.
const (
	padding = -1 // the row's class is negative or ignored, so its result is 0
	noRow   = -2 // the lane is idle
)

// readClasses returns the class of each lane, in scratch memory.
func (t *tile[T]) readClasses() []int {
	c, classes := &t.args.Classes, t.scratch.classes[:t.count]
	if t.arrangement == transposedAcross && t.Inner > 1 { // There may be idle lanes between the lane ranges.
		classes = t.scratch.classes[:t.lanes]
		for lane := range classes {
			classes[lane] = noRow
		}
	}
	t.eachLaneRange(func(s laneRange) {
		into := classes[s.lane:][:s.count]
		switch {
		case c.Wide != nil:
			readStrided(into, c.Wide[s.row:], s.stride)
		case c.Narrow != nil:
			readStrided(into, c.Narrow[s.row:], s.stride)
		default:
			readStrided(into, c.Bytes[s.row:], s.stride)
		}
	})
	return classes
}

// readStrided copies classes that are stride apart, and turns every negative one into padding.
func readStrided[I uint8 | int32 | int64](into []int, from []I, stride int) {
	for i := range into {
		into[i] = int(max(int64(from[i*stride]), padding))
	}
}

// clearPadding zeroes the rows of one of the tile's buffers whose class is padding.
func (t *tile[T]) clearPadding(buffer []T, classes []int) {
	for lane, class := range classes {
		if class == padding {
			t.row(buffer, lane).clear()
		}
	}
}
