"""Everything in the method that differs between feature sets, or that an ablation takes out."""

from dataclasses import dataclass, replace

from toonfit.features.maps import FeatureKind

CueWeights = tuple[float, float, float]  # of the global embedding's similarity, the masked one's, and the MRF's score


@dataclass(frozen=True)
class MethodSettings:
    """How to learn and search with one feature set. No other code asks which set is in use."""

    # Learning
    drawing_views: int  # augmented close-ups over all the drawings, each on another background
    synthetic_ground: bool  # whether those may show a stand and a shadow
    noise_views: int  # from which the features' positional covariance is estimated; with 0, templates may use position
    drawings_weight: float  # of all the drawings in phase II, in photos: they stay in, so that it cannot drift far
    clusters_pool: bool  # whether phase II judges clusters of similar photos, or each photo alone
    keeps_exemplars: bool  # whether embeddings tell kinds apart well enough to judge by the nearest

    # Presence. Each midpoint lies between true photos and negatives, as measured over 14 classes.
    drawing_cues: CueWeights
    drawing_midpoint: float
    sketch_midpoint: float  # for bare pen lines
    photo_cues: CueWeights | None  # after phase II; None keeps the drawings' classifier

    # Search
    size_power: float  # the scale prior is the radius to this power
    focus: float  # cells less similar to the prototype than this share of the most similar one are muted
    keeps_first_proposal: bool  # however low its score
    most_instances: int | None  # of one model in a photo
    pair_weight: float  # of the MRF's pairwise terms: under 1, since a landmark's many edges say much the same
    keypoint_pair_weight: float  # the same in the keypoint stage's MRF

    # Segmentation
    outline_variance: float  # times each edge's variance, in the registration that the outline grows from
    foreground_weight: float  # of the foreground template; with 0, the shape prior alone labels the cells
    shape_weight: float  # of the shape prior outside the landmarks
    logit_scale: float  # from a cell's foreground logit to its pixels' unary terms
    colour_weight: float
    seeks_neighbours: bool  # whether foreground beyond the landmarks is tested for a second instance
    keeps_protrusions: bool  # whether it is otherwise the object's own, once photos have trained the template
    refines_outline: bool  # by a graph cut; otherwise the outline is the polygon through the landmarks
    traces_edges: bool  # whether the edge network then outlines each instance again


DEEP = MethodSettings(
    drawing_views=32,
    synthetic_ground=True,
    noise_views=4,
    drawings_weight=5.0,
    clusters_pool=True,
    keeps_exemplars=True,
    drawing_cues=(0.0, 1.0, 0.4),  # a drawing's global embedding says mostly "a drawing"
    drawing_midpoint=0.62,
    sketch_midpoint=0.42,
    photo_cues=(0.25, 0.75, 0.25),
    size_power=0.0,
    focus=0.6,
    keeps_first_proposal=False,
    most_instances=None,
    pair_weight=0.28,
    keypoint_pair_weight=1.0,
    outline_variance=8.0,
    foreground_weight=1.0,
    shape_weight=1.0,
    logit_scale=4.0,
    colour_weight=3.0,
    seeks_neighbours=True,
    keeps_protrusions=True,
    refines_outline=True,
    traces_edges=True,
)

# Edges and colours tell what stands out, not what kind of object it is. So similarity counts for nothing, and the one
# object that best fits the shape is outlined.
CLASSIC = replace(
    DEEP,
    drawing_views=96,  # views are cheap without a network
    synthetic_ground=False,  # they cannot tell a stand from the object
    noise_views=0,  # they need the help of position
    drawings_weight=1.5,
    clusters_pool=False,
    keeps_exemplars=False,
    drawing_cues=(0.0, 0.0, 1.0),
    drawing_midpoint=0.15,  # only a bare photo is under it
    sketch_midpoint=0.15,
    photo_cues=None,
    size_power=0.4,  # a small shape fits by chance almost anywhere
    focus=0.0,
    keeps_first_proposal=True,
    most_instances=1,  # the search would go on to outline whatever stands out next
    outline_variance=1.0,
    shape_weight=3.0,  # they are less sure of the foreground
    logit_scale=2.0,
    colour_weight=1.4,  # they already hold colour
    seeks_neighbours=False,
    keeps_protrusions=False,
    traces_edges=False,  # nothing is downloaded
)

DEFAULT_SETTINGS: dict[FeatureKind, MethodSettings] = {"deep": DEEP, "classic": CLASSIC}
