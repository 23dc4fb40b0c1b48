from .draws import corner as corner
from .draws import trace as trace
from .mixtures import clusters as clusters
from .mixtures import coclustering as coclustering
from .mixtures import density as density
from .mixtures import n_clusters as n_clusters
from .posterior import posterior as posterior
from .sequences import states as states
