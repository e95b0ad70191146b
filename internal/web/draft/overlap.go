package draft

import (
	"math"
	"slices"

	"tarn/internal/audience"
)

// maxCircles is the most sets whose every overlap circles can show.
const maxCircles = 3

// Overlap compares the first finished parts of a group. A region is a number with a bit for each part that its users are in.
type Overlap struct {
	Parts []*Block
	// Others counts the finished parts that are left out.
	Others int

	group *Block
}

// Overlap looks inside a group that is the only part.
func (b *Block) Overlap() Overlap {
	parts := slices.DeleteFunc(b.Parts(), func(part *Block) bool { return part.Term() == nil })
	if len(parts) == 1 && parts[0].Kind == Group && slices.Contains(b.Include, parts[0]) {
		return parts[0].Overlap()
	}
	shown := min(len(parts), maxCircles)
	return Overlap{Parts: parts[:shown], Others: len(parts) - shown, group: b}
}

// Regions is one more than the last region.
func (o Overlap) Regions() int { return 1 << len(o.Parts) }

// Term has a node for each region, which Sizes gives under the region's number.
func (o Overlap) Term() *Term {
	var regions []*Term
	for region := 1; region < o.Regions(); region++ {
		var in, out []*Term
		for i, part := range o.Parts {
			if t := part.Term().anonymous(); region>>i&1 == 1 {
				in = append(in, t)
			} else {
				out = append(out, t)
			}
		}
		regions = append(regions, Combine(audience.Except, slices.Insert(out, 0, Combine(audience.Intersect, in...))...).standsFor(region))
	}
	return Combine(audience.Union, regions...)
}

func (t *Term) anonymous() *Term {
	t.blocks = nil
	for _, operand := range t.operands {
		operand.anonymous()
	}
	return t
}

// Counts reports whether all users of a region are known to be in the audience.
func (o Overlap) Counts(region int) bool {
	included, met := 0, 0
	for i, part := range o.Parts {
		if in := region >> i & 1; slices.Contains(o.group.Include, part) {
			included, met = included+1, met+in
		} else if in == 1 {
			return false
		}
	}
	return o.Others == 0 && (met == included || o.group.Any && met > 0)
}

// Circle stands for a part.
type Circle struct{ X, Y, R float64 }

// Circles fit a box, and have areas and pairwise overlaps in proportion to the regions' users.
func (o Overlap) Circles(sizes map[int]audience.Size, width, height float64) []Circle {
	shared := func(parts int) (users float64) {
		for region, size := range sizes {
			if region&parts == parts {
				users += float64(size.Estimate)
			}
		}
		return users
	}
	circles := make([]Circle, len(o.Parts))
	for i := range circles {
		circles[i].R = math.Sqrt(shared(1<<i) / math.Pi)
	}
	apart := func(i, j int) float64 { return distance(circles[i].R, circles[j].R, shared(1<<i|1<<j)) }
	if len(circles) > 1 {
		circles[1].X = apart(0, 1)
	}
	if len(circles) > 2 {
		base, left, right := max(circles[1].X, 1e-9), apart(0, 2), apart(1, 2)
		circles[2].X = min(max((base*base+left*left-right*right)/(2*base), -left), left)
		circles[2].Y = math.Sqrt(max(0, left*left-circles[2].X*circles[2].X))
	}
	return fit(circles, width, height)
}

// distance is how far apart two circles are that share an area.
func distance(a, b, shared float64) float64 {
	near, far := math.Abs(a-b), a+b
	if shared == 0 {
		return 1.05 * far
	}
	segment := func(r, other, d float64) float64 {
		angle := 2 * math.Acos(min(max((d*d+r*r-other*other)/(2*d*r), -1), 1))
		return r * r * (angle - math.Sin(angle)) / 2
	}
	for range 40 {
		if d := (near + far) / 2; segment(a, b, d)+segment(b, a, d) > shared {
			near = d
		} else {
			far = d
		}
	}
	return near
}

func fit(circles []Circle, width, height float64) []Circle {
	var left, right, top, bottom float64
	for _, c := range circles {
		left, right, top, bottom = min(left, c.X-c.R), max(right, c.X+c.R), min(top, c.Y-c.R), max(bottom, c.Y+c.R)
	}
	scale := min(width/max(right-left, 1e-9), height/max(bottom-top, 1e-9))
	for i, c := range circles {
		circles[i] = Circle{X: width/2 + scale*(c.X-(left+right)/2), Y: height/2 + scale*(c.Y-(top+bottom)/2), R: scale * c.R}
	}
	return circles
}
