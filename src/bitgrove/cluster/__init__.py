"""Clustering."""

from bitgrove.cluster._agglomerative import AgglomerativeClustering
from bitgrove.cluster._birch import Birch
from bitgrove.cluster._bisecting import BisectingKMeans
from bitgrove.cluster._canopy import Canopy
from bitgrove.cluster._chameleon import Chameleon
from bitgrove.cluster._choose_k import NoStructureWarning, choose_k
from bitgrove.cluster._clarans import CLARANS
from bitgrove.cluster._clique import CLIQUE
from bitgrove.cluster._cobweb import Cobweb
from bitgrove.cluster._cure import CURE
from bitgrove.cluster._dbscan import DBSCAN
from bitgrove.cluster._denclue import DENCLUE
from bitgrove.cluster._describe import describe_clusters
from bitgrove.cluster._diana import DivisiveClustering
from bitgrove.cluster._kmeans import KMeans
from bitgrove.cluster._kmedians import KMedians
from bitgrove.cluster._kmedoids import KMedoids
from bitgrove.cluster._linkage import linkage
from bitgrove.cluster._minibatch import MiniBatchKMeans
from bitgrove.cluster._optics import OPTICS
from bitgrove.cluster._seeding import kmeans_plusplus
from bitgrove.cluster._som import SelfOrganizingMap
from bitgrove.cluster._sting import STING
from bitgrove.cluster._wavecluster import WaveCluster

__all__ = [
    "CLARANS",
    "CLIQUE",
    "CURE",
    "DBSCAN",
    "DENCLUE",
    "OPTICS",
    "STING",
    "AgglomerativeClustering",
    "Birch",
    "BisectingKMeans",
    "Canopy",
    "Chameleon",
    "Cobweb",
    "DivisiveClustering",
    "KMeans",
    "KMedians",
    "KMedoids",
    "MiniBatchKMeans",
    "NoStructureWarning",
    "SelfOrganizingMap",
    "WaveCluster",
    "choose_k",
    "describe_clusters",
    "kmeans_plusplus",
    "linkage",
]
